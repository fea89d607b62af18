// Blocks the parser.
