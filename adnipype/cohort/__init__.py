"""What is on disk: scans, label tables and outputs."""
