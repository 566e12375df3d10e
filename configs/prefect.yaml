# Deploys a monitor to a Prefect work pool, in place of `mmd-monitor serve`:
#
#   prefect deploy --all --prefect-file prefect.yaml
#
# The pool's workers need mmd-monitor installed, the config at the path below, the variables named in
# `notify`, and the warehouse's folder on a lasting disk that they all share. Copy the entry for each monitor.
name: mmd-monitor

# The flow is an installed module, so there is no code to build, push or pull.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /srv/drift

deployments:
  - name: flights
    entrypoint: mmd_flows.flow.drift_check
    work_pool:
      name: drift
    parameters:
      config: /srv/drift/monitor.toml
      monitor: flights
    # The config's `schedule` and `watch` are read by `serve` alone.
    schedules:
      - cron: "0 6 * * *"
        timezone: America/New_York
    triggers:
      - expect: [mmd-monitor.data.arrived]
        match:
          prefect.resource.id: mmd-monitor.flights
        # Repeats for the same days are ignored for 10 seconds. The run waits them out,
        # and 10 more, since a worker fetches its runs that much early.
        for_each: [date, through]
        within: 10
        schedule_after: 20
        parameters:
          start: "{{ event.resource.get('date', '') }}"
          through: "{{ event.resource.get('through', '') }}"
          catch_up: true
