"""HTTP without a browser: the client, cookies and saved sessions, URLs and robots.txt."""
