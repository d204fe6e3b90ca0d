"""The policy in `config.toml`, one module per group of sections."""
