package doctor

import "strings"

// Client is the outcome of trying one agent client's wiring.
type Client struct {
	Name       string
	Workspaces []string
	Err        error
}

func (r *report) addClients(clients []Client) {
	for _, client := range clients {
		r.add(client.Name, "wired for "+strings.Join(client.Workspaces, ", "), client.Err)
	}
}
