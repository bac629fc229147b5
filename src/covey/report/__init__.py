"""Charts, HTML, CSV, Excel and SQL, all drawn from one finished result."""
