// It calls no hook, which would say which element is running.
