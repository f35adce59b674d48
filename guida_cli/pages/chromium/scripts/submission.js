const submission = {};
