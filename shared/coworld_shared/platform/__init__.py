"""The Softmax Observatory API: the login, the HTTP session, its routes and their shapes."""
