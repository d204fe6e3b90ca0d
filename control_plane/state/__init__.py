"""What the gate keeps outside the repository: the folder, and the tables of its database."""
