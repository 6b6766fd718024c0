---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: The first release. Policy, snapshot and rollout state are each
        at format 1.
  0.2.0:
    changes:
      bugfixes:
        - A VM with the CPU type ``host`` can move between equal processors whose
          kernels differ, and to a newer one of the same vendor.
        - A ``--limit`` that leaves out all of a playbook's hosts fails. The emergency
          stop used to succeed and do nothing.
        - A breach switches the balancer off, and is reported, also when the disk
          is full.
        - A container with ``/dev/net/tun`` or ``/dev/fuse`` is no longer confined
          to its node. Delete an ``evenkeel-only`` rule that holds only such guests.
        - A container with a bind mount from shared storage is no longer confined
          to its node. Delete an ``evenkeel-only`` rule that holds only such guests.
        - A container with snapshots on ZFS or btrfs can move.
        - A declared rule that is disabled on the cluster is drift, and blocks the
          audit and the rollout until the policy gives it ``enabled``.
        - A move that a backup's lock refused counts against no guest, in ``guard``,
          ``crs_observe`` or a rollout.
        - A pause of the balancer can end while a node runs a release before 9.2.
        - A paused VM counts as running, and is migrated online.
        - A rollout does not finish while a rule is broken, ignored, disabled or gone.
        - A run whose notes were erased from an old browser tab still undoes its disarm,
          pause and pins.
        - A write of the datacenter options through an older node no longer deletes
          a ``crs`` that the node does not understand. The run uses an upgraded host
          of ``api_host``, or refuses.
        - AWX - ``load.yml`` loads the workflow, and the templates that take no node
          out of service launch without answers.
        - AWX - state and plans survive the hand-over between jobs on ansible-core
          2.19 and later. In those, text that YAML would read as another type, such
          as ``010``, now ends in the invisible character U+2060.
        - Enrolment asks each guest for its state just before the write. It could
          shut down a guest that had just been started, start a stopped VM under backup,
          and refuse a new guest.
        - If no node has an address in the migration network, plans and drains migrate
          nothing. Accept the finding ``migration-network`` if the addresses exist
          and Proxmox does not list them.
        - Maintenance ends only when the storage that the node's guests need is active
          there.
        - Messages about the loss of several nodes say that they mean any one of them.
        - One node's clock jumping no longer ends an observation or hides its moves.
        - Pins on thousands of scattered guest ids fit into the notes.
        - Rollback and prune leave a guest in HA while its node is down, also in the
          five minutes in which Proxmox still lists it as running.
        - Room is judged by what a VM takes on its node, and the ZFS cache no longer
          counts as used memory.
        - Settings for ``become``, the connection and Python in ``ansible.cfg`` or
          on a group no longer reach the API calls on the controller.
        - Static mode sizes a container by ``cpulimit``, else ``cores``, as Proxmox
          does.
        - Step 7 of a rollout judges the busiest hour, less the moves that were forecast,
          so a late run cannot dilute the rate.
        - The audit advises only a CPU type that every node can run.
        - The audit of a policy counts the strict rules that ``apply`` and ``rollout``
          add, and returns them as ``confining_rules``.
        - The audit of a policy forecasts no move for a guest that ``apply`` and ``rollout``
          would pin.
        - The emergency stop needs only the datacenter options, and binds every run
          that began before it.
        - The example of ``forecast`` asks the audit whether a loss is survived, because
          HA does not check memory.
        - The terminal and the report of a rollout name the moves of its own steps,
          keep-together partners included. A pilot's forecast ends with its observation.
        - Two windows, or ``recover`` beside a window, no longer arm HA while a window's
          tasks run.
        - Variables take blank text and null. A ``rebalance_level`` of spaces used
          to mean ``automatic``.
        - '``export`` no longer writes ``auto_rebalance: true`` for containers, which
          allowed the balancer to restart them. Remove it from earlier exports.'
        - '``ha_state: started`` on a resource in the state error gives a warning
          with the way out, and is drift.'
        - apply, rollout - when a rule moves a guest while others are enrolled, HA
          is given a round to count those first, so that the guest goes to the node
          that was forecast.
        - audit - corosync is traced with link priorities, link mode, host names,
          gateways, routes, alternative interface names, pending network changes,
          and the networks of replication and Ceph.
        - audit - in a play of several hosts the role audits their cluster once.
        - audit - it knows ``affinity``, CPU types that need TSX or IBRS, disks that
          another guest owns, and unused replication jobs.
        - drill - the ``rollback`` drill keeps a pin that ``guard`` sets meanwhile.
        - drill role - ``evenkeel_timeout`` now limits the waits of the ``maintenance``
          drill too.
        - maintenance_window - its note fits beside the pins of 5,000 scattered guest
          ids on 32 nodes.
        - maintenance_window - opens while an empty node is in maintenance. A dead
          node's unfinished task and an idle HA manager's old status block nothing.
        - maintenance_window - refuses to open while HA moves a guest in order to
          start it.
        - rolling_maintenance - its forecast names the stopped guests that a reboot
          starts, as ``starts``. It stops rather than start or restart a guest that
          it did not name.
        - rolling_maintenance - refuses a node without an address in the migration
          network, and the shutdown of a paused VM.
        - rolling_maintenance - shuts down only guests that its first forecast named,
          starts only those that it stopped, and does not reboot over a guest that
          the API login cannot see.
        - rolling_maintenance - waits out a Ceph timeout, and no longer forecasts
          moves to a node that is down.
        - rollout - ``evenkeel_tune=auto`` is accepted, and ``drill_live`` is read.
        - rollout - a breach switches the balancer off even when the state cannot
          be read.
        - rollout - a run that another has overtaken no longer overwrites that run's
          ``state.json``.
        - rollout - the wait for the balancer after a drill no longer counts its hold
          against the timeout.
        - tune - half-hour averages made short holds look calm, so it recommended
          settings that bounced guests.
        - tune - the history of a new or resized guest is read correctly.
        - upgrade - fails when a repository cannot be reached or a package is half
          configured, and heeds a kernel pinned for the next boot.
        - upgrade, drill, recover - an extra variable ``rolling_maintenance_*`` no
          longer changes what they do.
      minor_changes:
        - A JMESPath query may take 250 steps for each guest. One that needs more
          is refused.
        - A failed task prints only its message. Registered results keep every key,
          and ``-v`` prints them.
        - A later entry of ``rules`` may amend an earlier one, so that every remedy
          of the audit can be added to an exported policy. A confining remedy keeps
          node priorities.
        - A live watch reads only what is new on each look.
        - A policy may name the nodes that ``what_if`` adds or retires.
        - A run compiles the report's templates once, and no longer in each task that
          draws the page.
        - A snapshot holds the free space of each node's storage, as ``storage_free``.
        - A state or plan is matched to its cluster by the CA as well as the name.
          After a new CA, set ``evenkeel_same_cluster``.
        - AWX - new workflows of check, approval and run for ``apply`` and ``upgrade``.
          The rollout's workflow is bound to the plan of its first job.
        - An audit that fails on its findings names their remedies, and still publishes
          ``evenkeel_audit``.
        - Every playbook ends with what happened, what is next and where the report
          is, also after a failure and over a fleet.
        - Runs take the disabled HA rule ``evenkeel-lock`` around each write of ``crs``
          or the notes, and claim longer work. ``evenkeel_lock_timeout`` says how
          long one waits for another. Give ``Sys.Console`` to every token that writes.
        - Runs that move guests note each move in ``CLUSTER/moves.json``, for ``explain``.
        - The ``timeout`` of ``ha_wait`` and ``ha_stack``, ``api_timeout``, ``api_retry_timeout``,
          ``lab_lifetime`` and ``upgrade_package_timeout`` take a unit, such as ``30m``.
        - The audit has the new findings ``migration-network``, ``storage-inactive``,
          ``replica-unusable``, ``cloud-init-local`` and ``failover-device``.
        - The audit notes a node that ``drain`` has emptied with ``node-drained``,
          which is no blocker.
        - The audit warns with ``pair-in-one-zone`` of redundant guests that all run
          in one zone.
        - The audit, the planner, drains and ``ha_migrate`` now judge a move alike.
          They know about threads, named and custom CPU types, snippets, raw ``lxc``
          mounts, snapshots, inactive storage, failing replicas, the migration network
          and how many guests a mapping serves.
        - The filter ``capacity`` counts how many more guests fit with every node
          loss still survived.
        - The filter ``capacity`` counts past a guest that stays down, if the policy
          accepts its finding.
        - The filter ``what_if`` returns a snapshot with other nodes, other guests
          or more load.
        - The filter and the module ``place`` choose a safe node for each new guest.
        - The finding ``failover-memory`` offers those moves, or says how much memory
          is lacking.
        - The lookups ``hosts`` and ``option`` are new.
        - The module ``ha_migrate`` notes each move in ``moves.json`` in the output
          directory, so that ``explain`` can name it.
        - The playbook ``capacity`` reports the room now and after a change, with
          a picture of each node.
        - The playbook ``drain`` warns of each node loss that is not survived while
          it lasts.
        - The playbook ``explain`` says where a guest has been and why, and where
          it may go. The filter ``explain`` gives the second part from a snapshot.
        - The playbook ``monitor`` writes metrics for Prometheus. ``monitoring/``
          holds alert rules and a systemd timer, and AWX gets a template with a schedule.
        - The playbooks ``drain`` and ``undrain`` take nodes out of service for days,
          and bring them back.
        - The policy key ``never_shutdown`` names guests that no drain and no drill
          may stop.
        - The report opens with the change, under ``change`` in ``report.json`` -
          the policy's hash, the plan's id, what changes, what happens to which guest,
          the risks, and the command that backs it out. ``apply``, ``upgrade`` and
          ``rolling_maintenance`` write it in real runs too.
        - The report sets the sections of earlier runs apart and dates them, marks
          a node whose memory is nearly full, and starts a shortened list with its
          worst cases.
        - Unknown names, large keep-together groups and thousands of rules no longer
          cost quadratic time.
        - '``apply`` and ``rebalance`` save a playbook that backs them out, ``CLUSTER/back-out-ID.yml``.'
        - '``apply``, ``rollout``, ``upgrade`` and ``rolling_maintenance`` save a
          plan and the report under ``--check``, as does a rollout that ends after
          step 2. ``evenkeel_plan_file``, or ``evenkeel_require_plan`` in AWX, binds
          a later run to that plan.'
        - '``ha_migrate`` also takes a guest as Proxmox shows it, such as ``VM 100
          (web-1)``.'
        - '``plan_moves(goal=''failover'')`` and ``rebalance_goal=failover`` plan
          the fewest moves after which the loss of each node is survived.'
        - audit - ``failover-memory-at-peak`` warns of a node loss that would not
          fit at the week's peak, or at one up to 5 % higher.
        - audit - the new finding ``shutdown-policy`` (info) says what a reboot by
          hand does to HA guests.
        - audit - the statistic ``evenkeel_audit`` also holds the findings and the
          recommended settings.
        - execution environment - the image keeps to ``constraints.txt``.
        - ha_migrate - a VM outside HA takes its tracked connections along where both
          nodes support that.
        - lab - a load can have seeded ``noise`` and ``spikes``.
        - lab - it answers ``/nodes/NODE/qemu``, ``/nodes/NODE/lxc`` and ``/cluster/nextid``,
          and has new events.
        - lab - it follows Proxmox more closely. The guest list lags, VMs can be paused,
          a dead node's tasks stay open, and privileges follow ACLs. A test that reads
          the list right after a change must first run a round.
        - lab - migrations and starts fail on CPU types, devices, snippets, snapshots,
          storage, replicas, memory and the migration network.
        - maintenance_window - the return value ``claimed`` says whether the run must
          close the window, which it must also inside somebody else's disarm.
        - plan_moves, rebalance - ``over=week`` (``rebalance_over``) plans for the
          load of the coming week.
        - policy - ``schemas/policy.schema.json`` gives completion and checks in an
          editor.
        - rebalance - waits while Ceph recovers.
        - rolling_maintenance - the policy's ``probes`` must pass before a node is
          taken.
        - rollout - each step has a tag.
        - rollout - the default pilot is small guests that the balancer is forecast
          to move, and never one of a redundant pair. Steps 2 and 4 say which moves
          to expect.
        - tune - tries holds up to an hour, chooses over several variations of the
          week, keeps within ``max_migrations_per_hour``, and returns ``migrations_range``.
          ``busiest_hour`` now counts guests.
        - upgrade - apt runs as a systemd unit, which survives a dropped SSH session.
          Ceph daemons left on an old version are named.
      release_summary: Playbooks written for 0.1.0 keep working, and its policies,
        snapshots, rollout states and saved plans still open.
      security_fixes:
        - The password and the query of a probe's URL no longer reach ``-vvv``, the
          system log, messages or the report.
    fragments:
      - approved-plans.yml
      - awx.yml
      - capacity.yml
      - capacity.yml
      - change-document.yml
      - corosync.yml
      - drain.yml
      - explain.yml
      - fit.yml
      - fresh-facts.yml
      - lab.yml
      - mixed-releases.yml
      - monitor.yml
      - more.yml
      - overlap.yml
      - overtaken-state.yml
      - packaging.yml
      - playbooks-agree.yml
      - real-load.yml
      - storage-and-network.yml
      - templates-once.yml
      - terminal.yml
    modules:
      - description: Report the room for more guests, now and after a change
        name: cluster_capacity
        namespace: ''
      - description: Write the cluster's HA metrics for Prometheus
        name: cluster_metrics
        namespace: ''
      - description: 'Role step: take one step of a drain or an undrain'
        name: drain_step
        namespace: ''
      - description: Say where a guest has been and why, and where it may go
        name: guest_explain
        namespace: ''
      - description: Choose the node for each new guest
        name: place
        namespace: ''
      - description: 'Role step: say what happened, what is next and where the report
          is'
        name: playbook_summary
        namespace: ''
    objects:
      role:
        - description: Empty nodes and leave them in maintenance mode
          name: drain
          namespace: null
    plugins:
      filter:
        - description: How many more guests fit, with every node loss still survived
          name: capacity
          namespace: null
        - description: Where one guest may go, and what Proxmox will do with it
          name: explain
          namespace: null
        - description: The node for each new guest, with the reason
          name: place
          namespace: null
        - description: A snapshot with other nodes, other guests or more load
          name: what_if
          namespace: null
      lookup:
        - description: Choose a play's hosts, and fail if \-\-limit leaves none
          name: hosts
          namespace: null
        - description: Read a variable that a survey may have left empty
          name: option
          namespace: null
    release_date: '2027-01-03'
