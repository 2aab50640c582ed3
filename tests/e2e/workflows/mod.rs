//! Workflows, guests and the commands that authors use.
