"""The docks of the Plugins menu. Each gathers input, calls a public function and shows the result."""
