"""The HTTP faces of the gate: MCP, the decision API and metrics."""
