# Airflow with Celery workers, and a seeded warehouse. Run `make .env` first: it draws the secrets.
x-airflow: &airflow
  build: .
  environment: &settings
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__FERNET_KEY: ${EBOPS_FERNET_KEY:?run make .env}
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__AUTH_MANAGER: airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
    AIRFLOW__API__SECRET_KEY: ${EBOPS_SECRET:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${EBOPS_SECRET:?run make .env}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://ebops:${EBOPS_PASSWORD:?run make .env}@postgres:5432/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://ebops:${EBOPS_PASSWORD}@postgres:5432/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "1"
    AIRFLOW__OPENLINEAGE__DISABLED: "true"
    AIRFLOW_CONN_WAREHOUSE: postgres://ebops:${EBOPS_PASSWORD}@postgres:5432/warehouse
    AIRFLOW_VAR_EBOPS_ARTIFACT_PATH: /opt/airflow/artifacts
    GX_ANALYTICS_ENABLED: "false"
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - artifacts:/opt/airflow/artifacts
    - logs:/opt/airflow/logs
  restart: unless-stopped
  depends_on: &seeded
    redis: {condition: service_healthy}
    seed: {condition: service_completed_successfully}

x-patience: &patience {interval: 15s, timeout: 30s, retries: 8, start_period: 60s}

services:
  postgres:
    image: postgres:16
    environment: {POSTGRES_USER: ebops, POSTGRES_PASSWORD: "${EBOPS_PASSWORD}", POSTGRES_DB: airflow}
    configs: [{source: warehouse, target: /docker-entrypoint-initdb.d/warehouse.sql}]
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck: {<<: *patience, test: [CMD, pg_isready, -h, 127.0.0.1, -U, ebops]}

  redis:
    image: redis:7.2
    healthcheck: {<<: *patience, test: [CMD, redis-cli, ping]}

  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on: {postgres: {condition: service_healthy}}

  seed:
    <<: *airflow
    command: [python, -m, ebops_airflow.demo.seed]
    restart: "no"
    depends_on: {migrate: {condition: service_completed_successfully}}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck: {<<: *patience, test: [CMD, curl, --fail, "http://localhost:8080/api/v2/monitor/health"]}

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]}

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]}

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck: {<<: *patience, test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]}

  worker:
    <<: *airflow
    command: [airflow, celery, worker, --skip-serve-logs]
    deploy: {replicas: 2}
    # Only Celery's main process may get the signal to stop, so that running tasks can finish.
    environment: {<<: *settings, DUMB_INIT_SETSID: "0"}
    depends_on: {<<: *seeded, api-server: {condition: service_healthy}}
    healthcheck:
      <<: *patience
      test: [CMD-SHELL, 'celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$(hostname)"']

configs:
  warehouse: {content: CREATE DATABASE warehouse;}

volumes: {artifacts: {}, logs: {}, postgres: {}}
