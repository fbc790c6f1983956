"""The names of tasks, and the options that describe each."""

from restore.errors import RestoreError, require

AUTO = "auto"
"""As a task, it asks for all damage to be found; in place of a kernel, for the blur."""
TASK_OPTIONS = {
    AUTO: (),
    "motion_blur": ("kernel",),
    "gaussian_blur": ("blur_sigma", "defocus", "kernel"),
    "gamma_blur": ("kernel", "blur_sigma", "defocus"),
    "inpainting": ("mask",),
    "box_inpainting": ("mask",),
    "super_resolution": ("scale",),
    "denoising": (),
    "jpeg": (),
    "hdr": (),
}
"""A task needs one of its options, and then takes any others too. Options imply the first task
that lists one of them, whose settings the sampler gets."""


def resolve_task(task: str | None, **options: object) -> str:
    """The task, once it is clear that the options which were given describe it."""
    given = [name for name, value in options.items() if value is not None]
    described = [name for name, takes in TASK_OPTIONS.items() if set(takes) & set(given)]
    task = task or next(iter(described), AUTO)
    if task not in TASK_OPTIONS:
        raise RestoreError(f"Choose a --task from {', '.join(TASK_OPTIONS)}.")
    takes = TASK_OPTIONS[task]
    require(
        takes or not given,
        f"The task {task} does not take {' and '.join(map(_flag, given))}. Leave out --task.",
    )
    require(
        task in described or not takes or "mask" in takes,
        f"The task {task} needs {' or '.join(map(_flag, takes))}.",
    )
    return task


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
