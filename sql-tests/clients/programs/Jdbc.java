import java.nio.file.*;
import java.sql.*;
import java.util.*;

/** See test_programs.py. */
public class Jdbc {
    public static void main(String[] arguments) throws Exception {
        var env = System.getenv();
        var url = "jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/" + env.get("PGDATABASE");
        try (var connection = DriverManager.getConnection(url, env.get("PGUSER"), env.get("PGPASSWORD"))) {
            check(connection.isValid(10), "isValid");
            describe(connection.getMetaData());
            for (var line : Files.readAllLines(Path.of(arguments[0]))) {
                roundTrip(connection, line.split("\t")[0], line.split("\t")[1]);
            }
            page(connection, arguments[2]);
            try (var statement = connection.createStatement()) {
                statement.setQueryTimeout(1);
                statement.execute(arguments[3]);
            } catch (SQLException error) {
                System.out.println("cancelled with " + error.getSQLState());
            }
            column(connection.createStatement().executeQuery("SELECT 'still answers' AS s"), "s").forEach(System.out::println);
        }
    }

    static void describe(DatabaseMetaData data) throws SQLException {
        column(data.getTables(null, "public", "%", new String[] {"TABLE"}), "TABLE_NAME").forEach(System.out::println);
        column(data.getColumns(null, "public", "nation", "%"), "COLUMN_NAME").forEach(System.out::println);
        check(column(data.getCatalogs(), "TABLE_CAT").contains(data.getConnection().getCatalog()), "getCatalogs");
        check(column(data.getSchemas(), "TABLE_SCHEM").contains(data.getConnection().getSchema()), "getSchemas");
        check(column(data.getTypeInfo(), "TYPE_NAME").contains("timestamptz"), "getTypeInfo");
        check(column(data.getFunctions(null, "pg_catalog", "lpad"), "FUNCTION_NAME").contains("lpad"), "getFunctions");
        check(column(data.getFunctionColumns(null, null, "lpad", "%"), "TYPE_NAME").contains("int4"), "getFunctionColumns");
        check(column(data.getTablePrivileges(null, "public", "nation"), "PRIVILEGE").contains("SELECT"), "getTablePrivileges");
        check(column(data.getColumnPrivileges(null, "public", "nation", "%"), "COLUMN_NAME").contains("n_name"), "getColumnPrivileges");
        check(data.getSQLKeywords().contains("ilike"), "getSQLKeywords");
        check(data.getMaxColumnNameLength() == 63 && data.getMaxColumnsInIndex() == 32, "limits");
        check(data.getDefaultTransactionIsolation() == Connection.TRANSACTION_READ_COMMITTED, "isolation");
        for (var none : List.of(
                data.getPrimaryKeys(null, "public", "nation"),
                data.getImportedKeys(null, "public", "nation"),
                data.getExportedKeys(null, "public", "nation"),
                data.getIndexInfo(null, "public", "nation", false, true),
                data.getBestRowIdentifier(null, "public", "nation", 0, true),
                data.getProcedures(null, "public", "%"),
                data.getUDTs(null, "public", "%", new int[] {Types.DISTINCT}))) {
            check(!none.next(), "no keys, indexes, procedures or domains");
        }
        var result = data.getConnection().prepareStatement("SELECT l_tax AS tax FROM lineitem").getMetaData();
        check(result.getTableName(1).equals("lineitem") && result.getScale(1) == 2, "ResultSetMetaData");
    }

    /** From its sixth run a statement is prepared on the server, and its values travel in binary. */
    static void roundTrip(Connection connection, String type, String text) throws SQLException {
        var read = connection.prepareStatement("SELECT ?::text::" + type);
        var write = connection.prepareStatement("SELECT format('%s', ?::" + type + ") AS s");
        var seen = new HashSet<String>();
        for (int run = 0; run < 7; run++) {
            read.setString(1, text);
            var result = read.executeQuery();
            result.next();
            write.setObject(1, result.getObject(1));
            seen.addAll(column(write.executeQuery(), "s"));
        }
        seen.forEach(System.out::println);
    }

    static void page(Connection connection, String sql) throws SQLException {
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        var statement = connection.createStatement();
        statement.setFetchSize(999);
        var numbers = column(statement.executeQuery(sql), "n");
        System.out.println(numbers.size() + " rows, which add up to " + numbers.stream().mapToLong(Long::parseLong).sum());
        connection.rollback(connection.setSavepoint());
        connection.setAutoCommit(true);
    }

    static List<String> column(ResultSet rows, String name) throws SQLException {
        var values = new ArrayList<String>();
        while (rows.next()) values.add(rows.getString(name));
        return values;
    }

    static void check(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }
}
