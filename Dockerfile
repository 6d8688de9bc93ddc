FROM apache/airflow:3.3.2
COPY --chown=airflow:root pyproject.toml README.md LICENSE /tmp/ebops/
COPY --chown=airflow:root ebops /tmp/ebops/ebops
COPY --chown=airflow:root plugins /tmp/ebops/plugins
COPY --chown=airflow:root dags /tmp/ebops/dags
RUN pip install --no-cache-dir "apache-airflow==3.3.2" "/tmp/ebops[postgres]" && mkdir -p /opt/airflow/artifacts
