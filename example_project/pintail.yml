# Writing to these targets asks first on a terminal, and needs --yes elsewhere.
protected: [prod]

# These targets build only what could come out differently; --no-reuse builds it all.
reuse: [dev]
