import java.net.URI;
import java.net.http.*;

class Fetch {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(args[0])).header("Authorization", "Bearer " + System.getenv("API_TOKEN"));
        System.out.print(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
    }
}
