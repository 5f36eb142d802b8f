def main() -> None:
    try:
        from interop.cli import main as command  # here, so that an early Ctrl-C gives no traceback

        command.main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
