"""`render: "light"`: tabs in Lightpanda, which runs a page's JavaScript and draws nothing."""
