"""What people watch: activity, concerns, timelines, and alerts."""
