"""The command line. Each command gathers input, calls one public function and prints the result."""
