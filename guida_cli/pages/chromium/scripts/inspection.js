const inspection = {};
