"""Working out what the tests prove about a change, by experiment."""
