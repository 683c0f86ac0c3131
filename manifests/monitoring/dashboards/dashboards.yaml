# Generated from charts/stowage/templates/monitoring/dashboards.yaml by `make generate`. Do not edit.
apiVersion: v1
kind: ConfigMap
metadata:
  name: stowage-health-dashboard
  namespace: stowage-system
  labels:
    app.kubernetes.io/name: stowage
    grafana_dashboard: "1"
data:
  stowage-health.json: |
    {
      "annotations": {
        "list": [
          {
            "builtIn": 0,
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "enable": true,
            "expr": "(max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) unless max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"} offset $__interval)) and on (policy) max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"} offset $__interval)",
            "hide": false,
            "iconColor": "orange",
            "name": "Strategy switches",
            "placement": "inControlsMenu",
            "step": "1m",
            "titleFormat": "{{policy}} switched to {{strategy}}"
          }
        ]
      },
      "editable": true,
      "fiscalYearStartMonth": 0,
      "graphTooltip": 1,
      "links": [
        {
          "asDropdown": false,
          "icon": "",
          "includeVars": true,
          "keepTime": true,
          "placement": "inControlsMenu",
          "tags": [
            "stowage"
          ],
          "targetBlank": false,
          "title": "Stowage",
          "tooltip": "",
          "type": "dashboards"
        }
      ],
      "panels": [
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 0
          },
          "id": 1,
          "panels": [],
          "title": "Now",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "1 while a replica schedules. At 0, no pod that names Stowage is placed.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "red",
                    "value": null
                  },
                  {
                    "color": "green",
                    "value": 1
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 0,
            "y": 1
          },
          "id": 2,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_leader{job=\"stowage\"}) or vector(0)",
              "instant": true,
              "legendFormat": "Leader",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Leader",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Replicas that Prometheus can scrape. With one, there is no warm standby.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "red",
                    "value": null
                  },
                  {
                    "color": "yellow",
                    "value": 1
                  },
                  {
                    "color": "green",
                    "value": 2
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 4,
            "y": 1
          },
          "id": 3,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(up{job=\"stowage\"})",
              "instant": true,
              "legendFormat": "Replicas up",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Replicas up",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Over the time range. Prometheus extrapolates, so this is an estimate.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 8,
            "y": 1
          },
          "id": 4,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "round(sum(increase(scheduler_schedule_attempts_total{job=\"stowage\", profile=~\"$policy\", result=\"scheduled\"}[$__range])))",
              "instant": true,
              "legendFormat": "Pods bound",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Pods bound",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pods that are not bound yet, gated ones included.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 12,
            "y": 1
          },
          "id": 5,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(max by (policy, reason) (stowage_pending_pods{job=\"stowage\", policy=~\"$policy\"}))",
              "instant": true,
              "legendFormat": "Pending pods",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Pending pods",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Gated pods are left out, because they wait on purpose.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "yellow",
                    "value": 300
                  },
                  {
                    "color": "red",
                    "value": 900
                  }
                ]
              },
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 16,
            "y": 1
          },
          "id": 6,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_oldest_pending_pod_age_seconds{job=\"stowage\", policy=~\"$policy\", reason!=\"SchedulingGated\"})",
              "instant": true,
              "legendFormat": "Oldest pending pod",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Oldest pending pod",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pending pods whose schedulerName is no policy's, and that no other scheduler has judged.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "yellow",
                    "value": 1
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 4,
            "w": 4,
            "x": 20,
            "y": 1
          },
          "id": 7,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "auto",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_unclaimed_pods{job=\"stowage\"})",
              "instant": true,
              "legendFormat": "Unclaimed pods",
              "range": false,
              "refId": "A"
            }
          ],
          "title": "Unclaimed pods",
          "transparent": false,
          "type": "stat"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 5
          },
          "id": 8,
          "panels": [],
          "title": "Throughput and latency",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Attempts a second. Each that is `scheduled` bound a pod.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "ops"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 6
          },
          "id": 9,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (result) (rate(scheduler_schedule_attempts_total{job=\"stowage\", profile=~\"$policy\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{result}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Attempts by result",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pods a second.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 40,
                "stacking": {
                  "mode": "normal"
                }
              },
              "min": 0,
              "unit": "ops"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 6
          },
          "id": 10,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (profile) (rate(scheduler_schedule_attempts_total{job=\"stowage\", profile=~\"$policy\", result=\"scheduled\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{profile}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Pods bound by policy",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Filtering and scoring for one pod, under all policies.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 14
          },
          "id": 11,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.5, sum by (le) (rate(scheduler_scheduling_algorithm_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p50",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.9, sum by (le) (rate(scheduler_scheduling_algorithm_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p90",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.99, sum by (le) (rate(scheduler_scheduling_algorithm_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p99",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Time to choose a node",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Choosing and binding. If only this one is slow, look at the API server and at volumes.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 14
          },
          "id": 12,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.5, sum by (le) (rate(scheduler_scheduling_attempt_duration_seconds_bucket{job=\"stowage\", profile=~\"$policy\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p50",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.9, sum by (le) (rate(scheduler_scheduling_attempt_duration_seconds_bucket{job=\"stowage\", profile=~\"$policy\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p90",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.99, sum by (le) (rate(scheduler_scheduling_attempt_duration_seconds_bucket{job=\"stowage\", profile=~\"$policy\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p99",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Time of an attempt",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "With retries and waiting for room, under all policies.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 14
          },
          "id": 13,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.5, sum by (le) (rate(scheduler_pod_scheduling_sli_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p50",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.9, sum by (le) (rate(scheduler_pod_scheduling_sli_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p90",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "histogram_quantile(0.99, sum by (le) (rate(scheduler_pod_scheduling_sli_duration_seconds_bucket{job=\"stowage\"}[$__rate_interval])))",
              "instant": false,
              "legendFormat": "p99",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Time from first attempt to binding",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 22
          },
          "id": 14,
          "panels": [],
          "title": "Pending pods",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pods in each queue, under all policies.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 40,
                "stacking": {
                  "mode": "normal"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 23
          },
          "id": 15,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (queue) (scheduler_pending_pods{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{queue}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Queues",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Each pod counts once. `stowage explain` says why one pod waits.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 40,
                "stacking": {
                  "mode": "normal"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 23
          },
          "id": 16,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (reason) (max by (policy, reason) (stowage_pending_pods{job=\"stowage\", policy=~\"$policy\"}))",
              "instant": false,
              "legendFormat": "{{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Pending pods by reason",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "A pod counts under every plugin that refused it some node.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "noValue": "None",
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 31
          },
          "id": 17,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (plugin) (max by (profile, plugin) (scheduler_unschedulable_pods{job=\"stowage\", profile=~\"$policy\"}))",
              "instant": false,
              "legendFormat": "{{plugin}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Unschedulable pods by plugin",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Since the leading replica first saw the pod.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 31
          },
          "id": 18,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (reason) (stowage_oldest_pending_pod_age_seconds{job=\"stowage\", policy=~\"$policy\", reason!=\"SchedulingGated\"})",
              "instant": false,
              "legendFormat": "{{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Oldest pending pod by reason",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 39
          },
          "id": 19,
          "panels": [],
          "title": "Gangs",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Each gang counts once. Incomplete gangs lack members, and the others lack room.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 40,
                "stacking": {
                  "mode": "normal"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 40
          },
          "id": 20,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (reason) (max by (policy, reason) (stowage_waiting_gangs{job=\"stowage\", policy=~\"$policy\"}))",
              "instant": false,
              "legendFormat": "{{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Waiting gangs",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Since the leading replica first saw one of its members.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "s"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 40
          },
          "id": 21,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (reason) (stowage_oldest_waiting_gang_age_seconds{job=\"stowage\", policy=~\"$policy\"})",
              "instant": false,
              "legendFormat": "{{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Oldest waiting gang by reason",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Free GPUs and other devices that other pods may not take, because a waiting gang is promised them.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "noValue": "None",
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 40
          },
          "id": 22,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (resource) (stowage_resource_idle_for_gangs{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{resource}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "GPUs kept idle for gangs",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 48
          },
          "id": 23,
          "panels": [],
          "title": "Errors",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Failed requests of all replicas, other than 404 and 409. Code 0 means that no answer came.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "noValue": "None",
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 49
          },
          "id": 24,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (verb, resource, code) (((stowage_api_request_errors_total{job=\"stowage\"} unless stowage_api_request_errors_total{job=\"stowage\"} offset $__rate_interval) and on (instance) up{job=\"stowage\"} offset $__rate_interval == 1) or increase(stowage_api_request_errors_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{verb}} {{resource}} {{code}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "API errors",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Bugs met, and room or devices that another scheduler gave away at the same moment.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 49
          },
          "id": 25,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(stowage_internal_errors_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "internal errors",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(stowage_node_overfills_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "overfilled nodes",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(stowage_device_conflicts_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "device conflicts",
              "range": true,
              "refId": "C"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_devices_contested{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "devices held twice",
              "range": true,
              "refId": "D"
            }
          ],
          "title": "Faults and conflicts",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Nodes that have Stowage's taint, which keeps other schedulers off them.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 49
          },
          "id": 26,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (purpose) (stowage_held_nodes{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{purpose}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Held nodes",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pods that let another scheduler's go first, by what became of their room, and writes of the taint.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 57
          },
          "id": 27,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (result) (increase(stowage_gave_way_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "room: {{result}}",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (result) (increase(stowage_hold_writes_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "taint: {{result}}",
              "range": true,
              "refId": "B"
            }
          ],
          "title": "Giving way to other schedulers",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Events wait behind bindings. A dropped Event changes no placement.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 57
          },
          "id": 28,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_events_queued{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "queued",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (reason) (increase(stowage_events_dropped_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "dropped: {{reason}}",
              "range": true,
              "refId": "B"
            }
          ],
          "title": "Events",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 65
          },
          "id": 29,
          "panels": [],
          "title": "Replicas",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "A gap is a time with no leader.",
          "fieldConfig": {
            "defaults": {
              "color": {
                "fixedColor": "blue",
                "mode": "fixed"
              },
              "custom": {
                "fillOpacity": 70,
                "lineWidth": 0
              }
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 66
          },
          "id": 30,
          "options": {
            "alignValue": "left",
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": false
            },
            "mergeValues": true,
            "perPage": 20,
            "rowHeight": 0.9,
            "showValue": "never",
            "tooltip": {
              "mode": "single",
              "sort": "asc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (instance) (stowage_leader{job=\"stowage\"}) == 1",
              "instant": false,
              "legendFormat": "{{instance}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Leading replica",
          "transparent": false,
          "type": "state-timeline"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Cores. Scheduling uses one at most.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 66
          },
          "id": 31,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (instance) (rate(process_cpu_seconds_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{instance}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "CPU",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Resident memory. A standby holds the same caches as the leader.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "bytes"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 66
          },
          "id": 32,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (instance) (process_resident_memory_bytes{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{instance}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Memory",
          "transparent": false,
          "type": "timeseries"
        }
      ],
      "refresh": "1m",
      "schemaVersion": 42,
      "tags": [
        "stowage"
      ],
      "templating": {
        "list": [
          {
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "includeAll": false,
            "label": "Data source",
            "multi": false,
            "name": "datasource",
            "query": "prometheus",
            "skipUrlSync": false,
            "type": "datasource"
          },
          {
            "allValue": ".+",
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "current": {
              "text": "All",
              "value": "$__all"
            },
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "definition": "label_values(stowage_policy_valid{job=\"stowage\"}, policy)",
            "includeAll": true,
            "label": "Policy",
            "multi": true,
            "name": "policy",
            "query": "label_values(stowage_policy_valid{job=\"stowage\"}, policy)",
            "refresh": 2,
            "skipUrlSync": false,
            "sort": 1,
            "type": "query"
          }
        ]
      },
      "time": {
        "from": "now-3h",
        "to": "now"
      },
      "timezone": "browser",
      "title": "Stowage / Health",
      "uid": "stowage-health"
    }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: stowage-placement-dashboard
  namespace: stowage-system
  labels:
    app.kubernetes.io/name: stowage
    grafana_dashboard: "1"
data:
  stowage-placement.json: |
    {
      "annotations": {
        "list": [
          {
            "builtIn": 0,
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "enable": true,
            "expr": "(max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) unless max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"} offset $__interval)) and on (policy) max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"} offset $__interval)",
            "hide": false,
            "iconColor": "orange",
            "name": "Strategy switches",
            "placement": "inControlsMenu",
            "step": "1m",
            "titleFormat": "{{policy}} switched to {{strategy}}"
          }
        ]
      },
      "editable": true,
      "fiscalYearStartMonth": 0,
      "graphTooltip": 1,
      "links": [
        {
          "asDropdown": false,
          "icon": "",
          "includeVars": true,
          "keepTime": true,
          "placement": "inControlsMenu",
          "tags": [
            "stowage"
          ],
          "targetBlank": false,
          "title": "Stowage",
          "tooltip": "",
          "type": "dashboards"
        }
      ],
      "panels": [
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 0
          },
          "id": 1,
          "panels": [],
          "title": "Strategy",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "As the leader applies it, for each policy.",
          "fieldConfig": {
            "defaults": {
              "color": {
                "fixedColor": "blue",
                "mode": "fixed"
              },
              "custom": {
                "fillOpacity": 70,
                "lineWidth": 0
              }
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 1
          },
          "id": 2,
          "options": {
            "alignValue": "left",
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": false
            },
            "mergeValues": true,
            "perPage": 20,
            "rowHeight": 0.9,
            "showValue": "never",
            "tooltip": {
              "mode": "single",
              "sort": "asc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"})",
              "instant": false,
              "legendFormat": "{{policy}}: {{strategy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Strategy in force",
          "transparent": false,
          "type": "state-timeline"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Of the whole cluster. The line changes colour at a switch, and rises as pods are packed.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "percentunit"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 1
          },
          "id": 3,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) * on () group_left () (max(stowage_resource_requested{job=\"stowage\", state=\"in_use\", resource=\"$resource\"}) / (max(stowage_resource_allocatable{job=\"stowage\", state=\"in_use\", resource=\"$resource\"}) > 0))",
              "instant": false,
              "legendFormat": "{{policy}}: {{strategy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Requested $resource on nodes in use, by strategy",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Of the whole cluster, at the last moment in the time range at which each strategy was in force.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              },
              "unit": "percentunit"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 6,
            "w": 8,
            "x": 0,
            "y": 9
          },
          "id": 4,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "value_and_name",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) * on () group_left () (max(stowage_resource_requested{job=\"stowage\", state=\"in_use\", resource=\"$resource\"}) / (max(stowage_resource_allocatable{job=\"stowage\", state=\"in_use\", resource=\"$resource\"}) > 0))",
              "instant": false,
              "legendFormat": "{{policy}}: {{strategy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Before and after: requested $resource on nodes in use",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Of the whole cluster, at the last moment in the time range at which each strategy was in force.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 6,
            "w": 8,
            "x": 8,
            "y": 9
          },
          "id": 5,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "value_and_name",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) * on () group_left () (max(stowage_nodes{job=\"stowage\", state=\"in_use\"}))",
              "instant": false,
              "legendFormat": "{{policy}}: {{strategy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Before and after: nodes in use",
          "transparent": false,
          "type": "stat"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Of the whole cluster, at the last moment in the time range at which each strategy was in force.",
          "fieldConfig": {
            "defaults": {
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              },
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 6,
            "w": 8,
            "x": 16,
            "y": 9
          },
          "id": 6,
          "options": {
            "colorMode": "value",
            "graphMode": "none",
            "justifyMode": "auto",
            "orientation": "auto",
            "percentChangeColorMode": "standard",
            "reduceOptions": {
              "calcs": [
                "lastNotNull"
              ]
            },
            "showPercentChange": false,
            "textMode": "value_and_name",
            "wideLayout": true
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, strategy) (stowage_policy_info{job=\"stowage\", policy=~\"$policy\"}) * on () group_left () (max(stowage_nodes{job=\"stowage\", state=\"empty\"}))",
              "instant": false,
              "legendFormat": "{{policy}}: {{strategy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Before and after: empty nodes",
          "transparent": false,
          "type": "stat"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 15
          },
          "id": 7,
          "panels": [],
          "title": "Nodes",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Packing gathers nodes at the top and the bottom. Spreading keeps them in one band.",
          "fieldConfig": {
            "defaults": {
              "custom": {}
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 16
          },
          "id": 8,
          "maxDataPoints": 120,
          "options": {
            "calculate": false,
            "cellGap": 1,
            "color": {
              "exponent": 0,
              "fill": "",
              "mode": "scheme",
              "reverse": false,
              "scheme": "Blues",
              "steps": 64
            },
            "exemplars": {
              "color": "rgba(255,0,255,0.7)"
            },
            "filterValues": {
              "le": 1e-09
            },
            "legend": {
              "show": true
            },
            "selectionMode": "x",
            "showValue": "auto",
            "tooltip": {
              "mode": "single"
            },
            "yAxis": {
              "unit": "percentunit"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (le) (stowage_node_utilization_ratio_bucket{job=\"stowage\", resource=\"$resource\"})",
              "format": "heatmap",
              "instant": false,
              "legendFormat": "{{le}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Nodes by requested $resource",
          "transparent": false,
          "type": "heatmap"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "A node with only DaemonSet, static or terminating pods is empty: an autoscaler could remove it.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 40,
                "stacking": {
                  "mode": "normal"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 16
          },
          "id": 9,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (state) (stowage_nodes{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{state}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Empty nodes and nodes in use",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Requests of every scheduler's pods, not measured use.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "percentunit"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 24
          },
          "id": 10,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (resource) (stowage_resource_requested{job=\"stowage\", state=\"in_use\"}) / (max by (resource) (stowage_resource_allocatable{job=\"stowage\", state=\"in_use\"}) > 0)",
              "instant": false,
              "legendFormat": "{{resource}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Requested share of the nodes in use",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Free units that the workload's pods cannot use, for want of CPU, memory or enough on one node.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "noValue": "No node offers any",
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 24
          },
          "id": 11,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (resource) (stowage_resource_stranded{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{resource}} stranded",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (resource) (max by (resource, state) (stowage_resource_allocatable{job=\"stowage\"}) - max by (resource, state) (stowage_resource_requested{job=\"stowage\"})) and on (resource) max by (resource) (stowage_resource_stranded{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "{{resource}} free",
              "range": true,
              "refId": "B"
            }
          ],
          "title": "Stranded GPUs and other extended resources",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 32
          },
          "id": 12,
          "panels": [],
          "title": "Consolidation",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "For an hour, by moving the policy's pods. It is worked out while consolidation is off too.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 33
          },
          "id": 13,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy) (stowage_freeable_hourly_cost{job=\"stowage\", policy=~\"$policy\"})",
              "instant": false,
              "legendFormat": "{{policy}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "What could still be freed",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "What those nodes cost for an hour, by reason. The policy's status names the objects.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "noValue": "None",
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 33
          },
          "id": 14,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy, reason) (stowage_blocked_hourly_cost{job=\"stowage\", policy=~\"$policy\"})",
              "instant": false,
              "legendFormat": "{{policy}}: {{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "What keeps nodes in use",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "What removing the nodes that were emptied in each interval saves for an hour.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 33
          },
          "id": 15,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(stowage_freed_hourly_cost_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "freed",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Freed cost",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Those that ended in each interval, by result, and those that have not.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 41
          },
          "id": 16,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (result) (increase(stowage_moves_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{result}}",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_moves_under_way{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "under way",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max(stowage_stuck_moves{job=\"stowage\"})",
              "instant": false,
              "legendFormat": "stuck",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Moves",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "An emptied node saves nothing until an autoscaler removes it.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 41
          },
          "id": 17,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (policy) (stowage_freeable_nodes{job=\"stowage\", policy=~\"$policy\"})",
              "instant": false,
              "legendFormat": "freeable: {{policy}}",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "max by (purpose) (stowage_held_nodes{job=\"stowage\", purpose=~\"emptying|emptied\"})",
              "instant": false,
              "legendFormat": "{{purpose}}",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(stowage_emptied_nodes_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "newly emptied",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Nodes to give back",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 49
          },
          "id": 18,
          "panels": [],
          "title": "Preemption",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Under all policies. An attempt that finds no victims evicts nothing.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 50
          },
          "id": 19,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(scheduler_preemption_attempts_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "attempts",
              "range": true,
              "refId": "A"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(scheduler_preemption_victims_count{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "preemptions",
              "range": true,
              "refId": "B"
            },
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum(increase(scheduler_preemption_victims_sum{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "pods evicted",
              "range": true,
              "refId": "C"
            }
          ],
          "title": "Preemptions",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "forbidden: no right to delete pods. refused: by admission. refilled: by another scheduler.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 50
          },
          "id": 20,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (reason) (increase(stowage_preemption_failures_total{job=\"stowage\"}[$__rate_interval]))",
              "instant": false,
              "legendFormat": "{{reason}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Preemptions that made no room",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 58
          },
          "id": 21,
          "panels": [],
          "title": "Scores",
          "type": "row"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "From 0 to 100, before weights. The strategy's score is NodeResourcesFit.",
          "fieldConfig": {
            "defaults": {
              "custom": {
                "fillOpacity": 5,
                "stacking": {
                  "mode": "none"
                }
              },
              "max": 100,
              "min": 0,
              "unit": "short"
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 24,
            "x": 0,
            "y": 59
          },
          "id": 22,
          "options": {
            "legend": {
              "calcs": [],
              "displayMode": "list",
              "placement": "bottom",
              "showLegend": true
            },
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          },
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (plugin) (rate(stowage_chosen_node_score_sum{job=\"stowage\", policy=~\"$policy\", plugin=~\"$plugin\"}[$__rate_interval])) / (sum by (plugin) (rate(stowage_chosen_node_score_count{job=\"stowage\", policy=~\"$policy\", plugin=~\"$plugin\"}[$__rate_interval])) > 0)",
              "instant": false,
              "legendFormat": "{{plugin}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Mean score of the chosen node",
          "transparent": false,
          "type": "timeseries"
        },
        {
          "datasource": {
            "type": "prometheus",
            "uid": "$datasource"
          },
          "description": "Pods by the score that this plugin gave their node.",
          "fieldConfig": {
            "defaults": {
              "custom": {}
            },
            "overrides": []
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 67
          },
          "id": 23,
          "maxDataPoints": 120,
          "maxPerRow": 3,
          "options": {
            "calculate": false,
            "cellGap": 1,
            "color": {
              "exponent": 0,
              "fill": "",
              "mode": "scheme",
              "reverse": false,
              "scheme": "Blues",
              "steps": 64
            },
            "exemplars": {
              "color": "rgba(255,0,255,0.7)"
            },
            "filterValues": {
              "le": 1e-09
            },
            "legend": {
              "show": true
            },
            "selectionMode": "x",
            "showValue": "auto",
            "tooltip": {
              "mode": "single"
            },
            "yAxis": {
              "unit": "short"
            }
          },
          "repeat": "plugin",
          "repeatDirection": "h",
          "targets": [
            {
              "datasource": {
                "type": "prometheus",
                "uid": "$datasource"
              },
              "expr": "sum by (le) (increase(stowage_chosen_node_score_bucket{job=\"stowage\", policy=~\"$policy\", plugin=~\"$plugin\"}[$__rate_interval]))",
              "format": "heatmap",
              "instant": false,
              "legendFormat": "{{le}}",
              "range": true,
              "refId": "A"
            }
          ],
          "title": "Scores: $plugin",
          "transparent": false,
          "type": "heatmap"
        }
      ],
      "refresh": "1m",
      "schemaVersion": 42,
      "tags": [
        "stowage"
      ],
      "templating": {
        "list": [
          {
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "includeAll": false,
            "label": "Data source",
            "multi": false,
            "name": "datasource",
            "query": "prometheus",
            "skipUrlSync": false,
            "type": "datasource"
          },
          {
            "allValue": ".+",
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "current": {
              "text": "All",
              "value": "$__all"
            },
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "definition": "label_values(stowage_policy_valid{job=\"stowage\"}, policy)",
            "includeAll": true,
            "label": "Policy",
            "multi": true,
            "name": "policy",
            "query": "label_values(stowage_policy_valid{job=\"stowage\"}, policy)",
            "refresh": 2,
            "skipUrlSync": false,
            "sort": 1,
            "type": "query"
          },
          {
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "current": {
              "text": "cpu",
              "value": "cpu"
            },
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "definition": "label_values(stowage_resource_allocatable{job=\"stowage\"}, resource)",
            "includeAll": false,
            "label": "Resource",
            "multi": false,
            "name": "resource",
            "query": "label_values(stowage_resource_allocatable{job=\"stowage\"}, resource)",
            "refresh": 2,
            "skipUrlSync": false,
            "sort": 1,
            "type": "query"
          },
          {
            "allowCustomValue": true,
            "auto": false,
            "auto_count": 30,
            "auto_min": "10s",
            "current": {
              "text": "All",
              "value": "$__all"
            },
            "datasource": {
              "type": "prometheus",
              "uid": "$datasource"
            },
            "definition": "label_values(stowage_chosen_node_score_count{job=\"stowage\", policy=~\"$policy\"}, plugin)",
            "includeAll": true,
            "label": "Plugin",
            "multi": true,
            "name": "plugin",
            "query": "label_values(stowage_chosen_node_score_count{job=\"stowage\", policy=~\"$policy\"}, plugin)",
            "refresh": 2,
            "skipUrlSync": false,
            "sort": 1,
            "type": "query"
          }
        ]
      },
      "time": {
        "from": "now-3h",
        "to": "now"
      },
      "timezone": "browser",
      "title": "Stowage / Placement",
      "uid": "stowage-placement"
    }
