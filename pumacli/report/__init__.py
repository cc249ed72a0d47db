"""The HTML reports. Each is one file with nothing to fetch: Jinja lays it out, and plotly.js draws in the browser."""
