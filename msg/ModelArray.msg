# The objects of a node's library that have a mesh. Latched, and sent again when the library is reloaded.

Model[] models
