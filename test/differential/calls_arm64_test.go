package differential

func legacyPrototypes() []prototype { return nil }
