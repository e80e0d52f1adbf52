# Writing to these targets asks first on a terminal, and needs --yes elsewhere.
protected: [prod]
