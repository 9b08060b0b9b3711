"""What people watch: activity, what needs them, timelines, and alerts."""
