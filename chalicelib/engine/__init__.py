"""What happens to jobs and runs, and when. It is handed its clock and its steps."""
