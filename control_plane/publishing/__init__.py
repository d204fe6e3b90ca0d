"""Writing the public folder: bundles, the ledger, the manifest and sanitised status documents."""
