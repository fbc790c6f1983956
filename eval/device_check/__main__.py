from eval.device_check.cli import main

if __name__ == "__main__":
    main()
