exports_files(["performance_locks.yaml"])
