package wiring

// EarlierFlags returns the flags with which a workspace was last wired for the client, if it was.
func EarlierFlags(account Account, workspace string) ([]string, error) {
	j, err := newJob(account)
	if err != nil {
		return nil, err
	}
	for _, project := range j.record.Projects {
		if project.Workspace == workspace {
			return project.Flags, nil
		}
	}
	return nil, nil
}
