"""The `fsl` command."""
