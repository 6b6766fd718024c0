---
awx_schedules:
  - name: evenkeel drift, every night
    job: evenkeel drift
    rrule: DTSTART:20260101T030000Z RRULE:FREQ=DAILY;INTERVAL=1

  - name: evenkeel guard, every ten minutes
    job: evenkeel guard
    rrule: DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1;BYMINUTE=0,10,20,30,40,50

  - name: evenkeel rebalance, every night
    job: evenkeel rebalance
    rrule: DTSTART:20260101T040000Z RRULE:FREQ=DAILY;INTERVAL=1
    extra_data:
      rebalance_level: recommend
      rebalance_over: week

  - name: evenkeel monitor, every five minutes
    job: evenkeel monitor
    rrule: DTSTART:20260101T000000Z RRULE:FREQ=HOURLY;INTERVAL=1;BYMINUTE=2,7,12,17,22,27,32,37,42,47,52,57
