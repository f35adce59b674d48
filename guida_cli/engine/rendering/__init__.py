"""`render: "auto"`: opening each kind of page in the cheapest way that gives Chromium's answer."""
