"""A frame as a batch of Great Expectations."""

import great_expectations as gx
import sqlalchemy as sa

from tests.support.warehouses import url_of


def pandas_batch(frame):
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("frames").add_dataframe_asset("frame")
    return asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": frame})


def sql_batch(frame, kind, server, folder):
    url = f"sqlite:///{folder}/gx.db"
    if kind == "postgres":
        url = url_of(server("postgres"), "postgresql+psycopg2").render_as_string(hide_password=False)
        url = url.replace(" ", "%20")
    frame.to_sql("readings", sa.create_engine(url, poolclass=sa.NullPool), if_exists="replace", index=False)
    source = getattr(gx.get_context(mode="ephemeral").data_sources, f"add_{kind}")("sql", connection_string=url)
    asset = source.add_table_asset("readings", table_name="readings")
    return asset.add_batch_definition_whole_table("whole").get_batch()
