"""The default engine: every candidate is fitted to tables that one flexible law completes."""
