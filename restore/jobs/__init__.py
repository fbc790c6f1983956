"""What the commands share: data sets, output folders, processes and tracking."""
