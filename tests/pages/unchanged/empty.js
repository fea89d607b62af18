// A worklet needs a module, and this one does nothing.
