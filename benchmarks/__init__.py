"""Each benchmark times streamreg beside a peer, in one run and on the same rows."""
