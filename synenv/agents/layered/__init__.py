"""The layered networks of Ma and Likharev."""
