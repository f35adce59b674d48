"""What any running work needs: the lease, group commit, the store watcher and an orderly shutdown."""
