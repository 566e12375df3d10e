"""`serve`: the Prefect server, deployments, arrivals and the watcher."""
