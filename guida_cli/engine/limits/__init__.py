"""What a request waits for: a paused dispatch, a server's free instance, and a host's rate limit or outage."""
