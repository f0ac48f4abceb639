"""Tables of clips from manifests, directories and annotations, and their windows."""
