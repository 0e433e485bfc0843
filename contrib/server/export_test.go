package server

// Routes returns the pattern of every route that needs a user.
func Routes() (patterns []string) {
	for _, r := range routes {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
