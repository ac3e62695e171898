"""Questions about a finished schedule: is it safe, what changed, where does the time go."""
