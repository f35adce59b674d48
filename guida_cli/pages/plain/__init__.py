"""`render: "http"`: tabs that fetch and parse pages as the browser would, and run nothing in them."""
