package inspect

// Routes returns the method of each route of the API, so that a test cannot miss a new one.
func (h *Handler) Routes() map[string]string {
	methods := map[string]string{}
	for name, e := range h.endpoints {
		methods[name] = e.method
	}
	return methods
}
