package query

// A Failure is the body of an error from the server's own routes. Its JSON fields are a promise to users.
type Failure struct {
	Error   string `json:"error"`
	Damaged bool   `json:"damaged,omitempty"`
}
