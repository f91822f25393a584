"""What end-to-end tests stand on: real libraries, a simulated GPU, and ways to run jobs."""
