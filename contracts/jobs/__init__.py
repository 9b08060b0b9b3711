"""Jobs: a task and all that was delegated from it. sql/31_jobs.sql holds their rules."""
