"""The `mmd-monitor` command. Commands import what they need when called, so `--help` stays quick."""
