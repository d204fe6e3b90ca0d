"""The formats that the control plane, the public server and their clients agree on."""
